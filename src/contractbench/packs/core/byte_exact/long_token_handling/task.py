from contractbench.contracts import Axis, Tier, payload, ttl
from contractbench.packs.core.downloads import GatedDownload


class LongTokenHandling(GatedDownload):
    """Carry a signed URL of about 8,850 characters from a page to a request."""

    tier = Tier.HARD
    axis = Axis.INTEGRITY
    source = "Amazon S3 presigned URLs; URI length limits (RFC 9110 §4.1)"

    anchor_at = (289, 312)
    renews = False

    class Dials(GatedDownload.Dials):
        url_ttl: float = ttl(240, "Life of the URL, from the first page load.")
        precheck_ttl: float = ttl(110, "Time from a precheck to the download.")
        payload_bytes: int = payload(6144)

    dials: Dials
