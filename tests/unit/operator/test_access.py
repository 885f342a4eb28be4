"""How Secrets reach containers."""

import pytest

from shardlift_operator.api.pods import KeyRef
from shardlift_operator.api.settings import StoreSettings
from shardlift_operator.controller.render.access import api_key_access, store_access

KEY = {"name": "keys", "key": "chat"}


def test_a_batchs_two_keys_share_no_name_or_path():
    both = api_key_access("VLLM_API_KEY", KeyRef(**KEY))
    both += api_key_access("EMBED_API_KEY", KeyRef(name="other", key="embed"))
    assert len({each["name"] for each in both.env}) == 4
    assert len({each["name"] for each in both.volumes}) == 2
    assert len({each["mountPath"] for each in both.mounts}) == 2


@pytest.mark.parametrize(
    ("scheme", "endpoint", "authority"),
    [
        ("s3", "AWS_ENDPOINT_URL_S3", "SHARDLIFT_S3_CA_BUNDLE"),
        ("gs", "GOOGLE_STORAGE_ENDPOINT", "SHARDLIFT_GCS_CA_BUNDLE"),
        ("az", "AZURE_STORAGE_ENDPOINT", "SHARDLIFT_AZURE_CA_BUNDLE"),
    ],
)
def test_a_stores_endpoint_and_authority_are_told_to_its_own_cloud_alone(
    scheme, endpoint, authority
):
    store = StoreSettings(uri=f"{scheme}://models", endpoint="https://store", ca="PEM")
    names = {each["name"] for each in store_access(store).env}
    assert {name for name in names if "ENDPOINT" in name or "CA_BUNDLE" in name} == {
        endpoint,
        authority,
    }
