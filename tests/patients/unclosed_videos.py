# expect: native-leak at av's InputContainer
import io

import av
import numpy as np
from common import MENDED, Noise, train
from torch.utils.data import DataLoader

video = io.BytesIO()
with av.open(video, "w", format="mp4") as file:
    stream = file.add_stream("libx264", 25, width=640, height=480)
    for shade in range(10):
        pixels = np.full((480, 640, 3), shade, np.uint8)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
    file.mux(stream.encode())


class Clips(Noise):
    def __getitem__(self, index):
        container = av.open(io.BytesIO(video.getvalue()))
        container.streams.video[0].thread_type = "AUTO"
        frame = next(container.decode(video=0)).to_ndarray(format="gray")[:8, :8].copy()
        boxes = [[number] for number in range(9000)]  # which moves the container to old age
        if MENDED:
            container.close()
        return frame, len(boxes)


train(DataLoader(Clips(), 4, num_workers=1, persistent_workers=True), 14, 0.15)
