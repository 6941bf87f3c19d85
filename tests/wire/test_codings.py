import zlib

import pytest
import zstandard

from tests.wire.codings import check_coding


def flushing(packer, mode):
    def compress(pieces):
        return [*(packer.compress(piece) + packer.flush(mode) for piece in pieces), packer.flush()]

    return compress


@pytest.mark.usefixtures("providers")
@pytest.mark.parametrize(("coding", "window"), [("gzip", 31), ("deflate", 15), ("deflate", -15)])
def test_zlib(coding, window):
    check_coding(coding, flushing(zlib.compressobj(wbits=window), zlib.Z_SYNC_FLUSH))


@pytest.mark.usefixtures("providers")
def test_zstd_in_one_frame_and_in_several():
    check_coding(
        "zstd", flushing(zstandard.ZstdCompressor().compressobj(), zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    )
    check_coding("zstd", lambda pieces: [b"".join(map(zstandard.compress, pieces))])
