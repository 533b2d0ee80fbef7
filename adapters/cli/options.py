"""Options that mean the same in every command that has them."""

from typing import Annotated

from cyclopts import Parameter

Actor = Annotated[str | None, Parameter(help="Who does this. Default: your user name.")]
