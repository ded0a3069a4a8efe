"""This adapter gives a recipe the URLs of the photos on the suite's own S3 server."""

import os
import uuid
from collections.abc import Callable
from typing import Any

from loaderbench.adapters import adapt
from loaderbench.contract import About, Data, Loader, Settings, Unsupported
from loaderbench.kit.remote import endpoint_option
from loaderbench.system.store import BUCKET, TRAFFIC_VARIABLE, object_name
from loaderbench.system.store.link import LOOPBACK


def adapt_remote(
    about: About, make_loader: Callable[..., Any], data: Data, settings: Settings
) -> Loader:
    endpoint = endpoint_option("s3://").get("endpoint_url", "")  # or a client would ask the real S3
    if TRAFFIC_VARIABLE not in os.environ or not endpoint.startswith(f"http://{LOOPBACK}:"):
        raise Unsupported("it runs only against the suite's own server")
    urls = [f"s3://{BUCKET}/{object_name(*numbered)}" for numbered in enumerate(data.paths)]
    shards_url = f"s3://{BUCKET}/shards/{uuid.uuid4().hex}"
    return adapt(about, make_loader, data, settings, urls=urls, shards_url=shards_url)
