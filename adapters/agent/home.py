"""The agent's folder: its settings, its certificate, and the digest of its token."""

import getpass
import hashlib
import hmac
import os
import secrets
import ssl
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import attrs
from attrs import frozen

from botledger.adapters.files import read_text, structure
from botledger.adapters.remote import pairing
from botledger.application.drafts import replacing, sync_folder
from botledger.application.ids import new_id
from botledger.application.ports.computer import Link, Pairing
from botledger.application.settings import BrowserSettings
from botledger.domain.computers.computer import Capability
from botledger.domain.errors import BadInput

OptIn = Literal["command", "browser", "desktop"]
_REVOKED = "revoked"


@frozen(kw_only=True)
class Settings:
    agent: str
    name: str
    address: str = "127.0.0.1"
    """Where the ledger finds it."""
    listen: str = ""
    """Where it listens, if that is not the address, as behind a tunnel or NAT."""
    port: int = 8741
    folders: tuple[str, ...] = ()
    allow: tuple[OptIn, ...] = ()
    browser_hosts: tuple[str, ...] = ()
    """The local and private hosts that the browser may open."""
    browser: BrowserSettings = attrs.Factory(BrowserSettings)

    @property
    def capabilities(self) -> tuple[Capability, ...]:
        return ("files", *self.allow) if self.folders else self.allow

    def check(self) -> None:
        if not self.name.strip() or not self.name.isprintable() or len(self.name) > 64:
            raise BadInput("The name must be one line of 1 to 64 characters.")
        for host in (self.address, self.listen or self.address):
            if not pairing.HOST.fullmatch(host):
                raise BadInput(
                    f"{host!r:.80} is not a host name or IP address. Leave out any port."
                )
        if self.address in ("0.0.0.0", "::"):
            raise BadInput(
                f"A ledger cannot connect to {self.address}. Give this computer's own address, "
                f"and --listen {self.address} if you mean every network."
            )
        if not 0 < self.port < 2**16:
            raise BadInput(f"The port must be from 1 to 65535, not {self.port}.")
        for folder in self.folders:
            if not Path(folder).is_absolute():
                raise BadInput(f"The folder {folder!r} must be given by its full path.")
        if "command" in self.allow and not self.folders:
            raise BadInput("Commands need a folder to start in. Approve one with --folder.")


class Home:
    """Everything is read afresh when it is needed, so a change by the owner holds at once."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.settings_file = self.folder / "agent.toml"
        self.pairing_file = self.folder / "pairing.json"
        self._identity = self.folder / "identity.pem"
        self._digest = self.folder / "token.sha256"

    def settings(self) -> Settings:
        if not self.settings_file.is_file():
            raise BadInput(f"{self.folder} holds no agent. Run `botledger agent init` on it first.")
        try:
            settings = structure(tomllib.loads(read_text(self.settings_file)), Settings)
            settings.check()
        except (tomllib.TOMLDecodeError, BadInput) as error:
            raise BadInput(f"{self.settings_file}: {error}") from None
        return settings

    def current(self) -> Settings:
        """What `save` starts from: the settings so far, or else the defaults."""
        from platform import node

        if self.settings_file.exists():
            return self.settings()
        if self.folder.exists() and (not self.folder.is_dir() or any(self.folder.iterdir())):
            raise BadInput(f"{self.folder} is in use. Give the agent a new or empty folder.")
        return Settings(agent=new_id(), name=node().partition(".")[0][:64] or "computer")

    def save(self, settings: Settings, *, new_token: bool = False) -> None:
        """A pairing file is written the first time, for a new token, or if it is still here."""
        import tomlkit

        settings.check()
        for folder in map(Path, settings.folders):
            if not folder.is_dir():
                raise BadInput(f"{folder} is not a folder. Create it, or approve another.")
            if folder.resolve().is_relative_to(self.folder):
                raise BadInput(f"{folder} is the agent's own folder. Approve another.")
        self.folder.mkdir(parents=True, exist_ok=True)
        _owner_only(self.folder)
        fields = attrs.asdict(settings, filter=lambda _, value: value is not None)
        _write(self.settings_file, tomlkit.dumps(fields))
        if not self._identity.exists():
            _write(self._identity, _new_identity(settings.agent))
        if new_token or not self._digest.exists():
            token = secrets.token_urlsafe(32)
            self.set_token(token)
        elif self.pairing_file.exists():
            token = pairing.read(self.pairing_file).token
        else:
            return
        _write(self.pairing_file, pairing.dumps(Link(self._pairing(settings), token)))

    def objection(self, token: str) -> Literal["token", "revoked"] | None:
        kept = self._digest.read_text("ascii").strip() if self._digest.exists() else _REVOKED
        if kept == _REVOKED:
            return "revoked"
        return None if hmac.compare_digest(kept, _digest_of(token)) else "token"

    def set_token(self, token: str | None) -> None:
        """None revokes the pairing."""
        _write(self._digest, _REVOKED if token is None else _digest_of(token))
        self.pairing_file.unlink(missing_ok=True)

    def tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.load_cert_chain(self._identity)
        return context

    def _pairing(self, settings: Settings) -> Pairing:
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.x509 import load_pem_x509_certificate

        certificate = load_pem_x509_certificate(self._identity.read_bytes())
        return Pairing(
            settings.agent,
            settings.name,
            settings.address,
            settings.port,
            certificate.fingerprint(SHA256()).hex(),
            settings.capabilities,
            settings.folders,
        )


def _digest_of(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _new_identity(agent: str) -> str:
    """A key and its certificate. It is trusted by its digest alone, so it never expires."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, agent)])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime.now(UTC))
        .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return (private + certificate.public_bytes(pem)).decode()


def _owner_only(folder: Path) -> None:
    if sys.platform == "win32":  # What is made inside inherits this.
        grant = f"{getpass.getuser()}:(OI)(CI)F"
        command = ["icacls", str(folder), "/inheritance:r", "/grant:r", grant]
        if subprocess.run(command, capture_output=True).returncode:
            raise BadInput(f"{folder} cannot be made private. Choose a folder on an NTFS drive.")
    else:
        folder.chmod(0o700)


def _write(path: Path, text: str) -> None:
    replace(path, text.encode(), 0o600)


def replace(path: Path, data: bytes, mode: int = 0o666) -> None:
    with replacing(path, f".botledger-{new_id()}", mode=mode) as stream:
        stream.write(data)
    sync_folder(path.parent)  # Or a power cut could bring a revoked token back.
