"""What Bots keep between conversations: memory, and the skills and rules that they propose.

`pages` and `proposals` keep them, `recalling` offers them to a turn, and `tools` and `facade` are
how a Bot and the owner reach them. A Bot's tools take the tenant from the turn alone.
"""
