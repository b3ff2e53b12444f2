"""The least of an RTSP camera: H.264 over the same TCP connection (RFC 2326 and 6184), on loopback."""

import re
import struct
import time
from contextlib import suppress
from socketserver import StreamRequestHandler

import av
from yard import yard

SDP = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track\r\n"


def units(n_frames):
    """Each frame's NAL units."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 240, 144, "yuv420p"
    encoder.options = {"tune": "zerolatency", "crf": "18"}
    for number, pixels in enumerate(yard(n_frames)):
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
        frame.pts = number
        for packet in encoder.encode(frame):
            yield re.split(b"\0?\0\0\1", bytes(packet))[1:]


class RtspCamera(StreamRequestHandler):
    """It hangs up after 90 frames."""

    def handle(self):
        method = None
        while method != "PLAY" and (request := self.request_text()):
            method, number = request.split()[0], re.search(r"CSeq: (\d+)", request)[1]
            body = SDP * (method == "DESCRIBE")
            self.wfile.write(
                f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\nSession: 1\r\nContent-Length: {len(body)}\r\n"
                f"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n{body}".encode()
            )
        with suppress(OSError):
            self.play()

    def request_text(self):
        return "".join(iter(lambda: self.rfile.readline().decode().strip("\r\n"), ""))

    def play(self):
        sent = 0
        for number, frame in enumerate(units(90)):
            for unit in frame:
                sent, last = sent + 1, unit is frame[-1]
                packet = struct.pack(">BBHII", 0x80, 96 + 128 * last, sent, 3600 * number, 1) + unit
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
            time.sleep(0.01)
