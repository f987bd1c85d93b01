"""Wine 8 refuses these options of Windows 10 with error 10042. Libraries set only those that exist."""

import socket

for option in ("TCP_KEEPIDLE", "TCP_KEEPINTVL", "TCP_KEEPCNT"):
    delattr(socket, option)
