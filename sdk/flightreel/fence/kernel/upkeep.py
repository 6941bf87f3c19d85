"""Bytes that only keep a connection up or end it. Clients send them unasked, long after a live call."""

_POSTGRES_GOODBYE = b"X\0\0\0\4"
_HTTP2_CONTROL = {3: 4, 6: 8, 8: 4}
"""The length of a reset, a ping and a window update, by frame type."""
_HTTP2_SETTINGS_ACK = b"\0\0\0\4\1\0\0\0\0"
_TLS_ALERT, _TLS_DATA = b"\x15\3\3", b"\x17\3\3"
_TLS_13_OVERHEAD, _TLS_12_OVERHEAD = 22, 29
_GRPC_THREADS = ("event_engine", "grpc")


def is_upkeep(data: bytes, thread_name: str) -> bool:
    if data.startswith(_TLS_ALERT):
        return len(data) == 5 + int.from_bytes(data[3:5])
    if data.startswith(_TLS_DATA):
        # Only the length shows: that of a closing alert, or of gRPC's ping, window update or both.
        sizes = {len(data) - _TLS_13_OVERHEAD, len(data) - _TLS_12_OVERHEAD}
        closing = len(data) == _TLS_13_OVERHEAD + 2
        return closing or (thread_name.startswith(_GRPC_THREADS) and not sizes.isdisjoint((13, 17, 30)))
    return data == _POSTGRES_GOODBYE or (bool(data) and _is_http2_control(data))


def _is_http2_control(data: bytes) -> bool:
    while data := data.removeprefix(_HTTP2_SETTINGS_ACK):
        length = int.from_bytes(data[:3])
        if len(data) < 9 + length or _HTTP2_CONTROL.get(data[3]) != length:
            return False
        data = data[9 + length :]
    return True
