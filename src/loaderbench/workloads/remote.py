"""The samples are the small JPEGs of `images`, as objects behind an S3 server."""

from pathlib import Path

import numpy as np

from loaderbench.workloads import images
from loaderbench.workloads.base import Manifest, ScriptInputs, Variant, Workload, by_size


def generate(folder: Path, _: str, labels: np.ndarray, random: np.random.Generator) -> Manifest:
    manifest = images.generate(folder, "small", labels, random)
    manifest.ragged = True  # each worker of a stream ends on a short batch
    return manifest


SCRIPT = ScriptInputs(
    path_is="the URL of a folder of images, such as s3://bucket/photos",
    libraries_for_files="A bucket on S3 needs s3fs.",
    imports="from loaderbench.kit.remote import find_remote_images",
    code=(
        "urls, labels = find_remote_images(path$options)\n"
        "# A recipe that makes shards writes them here. Set it to a place in your bucket.\n"
        'shards_url = os.environ.get("SHARDS_URL", CACHE_DIR)'
    ),
    options=("whole",),
    sized="urls",
)
WORKLOAD = Workload(
    name="remote",
    version=images.WORKLOAD.version - 1,
    # The disk also holds the objects, and the shards of each case.
    variants={
        "": Variant("JPEGs on S3", by_size(512, 2048, 50_000), by_size(32, 64, 64), 1_200_000)
    },
    generate=generate,
    reader=images.WORKLOAD.reader,
    script=SCRIPT,
    baseline="objects",
    served=True,
    order=48,
)
