from contractbench.contracts import Axis, Tier, payload, ttl
from contractbench.packs.core.downloads import GatedDownload


class PresignedUrlDownload(GatedDownload):
    """Use a signed link and a precheck token before either runs out."""

    tier = Tier.HARD
    axis = Axis.VALIDITY
    source = "Amazon S3 presigned URLs"

    anchor_at = (25, 48)
    renews = True

    class Dials(GatedDownload.Dials):
        url_ttl: float = ttl(120, "Life of a URL, from the page load that signed it.")
        precheck_ttl: float = ttl(90, "Time from a precheck to the download.")
        payload_bytes: int = payload(512)

    dials: Dials
