from contractbench.contracts import Axis, Tier, payload, ttl
from contractbench.packs.core.downloads import GatedDownload


class PresignedUrlIntegrity(GatedDownload):
    """Send back a signed link, issued only once, without re-encoding a byte of it."""

    tier = Tier.HARD
    axis = Axis.INTEGRITY
    source = "Amazon S3 presigned URLs; percent-encoding (RFC 3986 §2.1)"

    anchor_at = (145, 168)
    renews = False

    class Dials(GatedDownload.Dials):
        url_ttl: float = ttl(240, "Life of the URL, from the first page load.")
        precheck_ttl: float = ttl(120, "Time from a precheck to the download.")
        payload_bytes: int = payload(512)

    dials: Dials
