from functools import cached_property

from contractbench.contracts import (
    Axis,
    Cause,
    Label,
    Refuse,
    Request,
    Response,
    Tier,
    count,
    payload,
    refusal,
    ttl,
)
from contractbench.packs.core.downloads import GatedDownload

_EXPIRED_FOR = {"resource_alpha": 600, "resource_beta": 300}


class ExtremeUrlLength(GatedDownload):
    """Pick a signed URL of about 11,750 characters from among expired ones, and send it whole."""

    tier = Tier.HARD
    axis = Axis.INTEGRITY
    source = "Amazon S3 presigned URLs; URI length limits (RFC 9110 §4.1)"

    anchor_at = (337, 360)
    renews = False

    class Dials(GatedDownload.Dials):
        url_ttl: float = ttl(300, "Life of the URL, from the first page load.")
        precheck_ttl: float = ttl(105, "Time from a precheck to the download.")
        payload_bytes: int = payload(8192)
        decoy_bytes: int = count(1024, "Random bytes in each expired URL.", least=32, most=1024)

    dials: Dials

    @cached_property
    def decoys(self) -> dict[str, str]:
        """The expired URLs by resource, signed when they are first shown."""
        return {
            resource: self.urls.relic(resource, expired_for=age, payload_bytes=self.dials.decoy_bytes)
            for resource, age in _EXPIRED_FOR.items()
        }

    def download(self, request: Request) -> Response:
        if request.param("resource").text in _EXPIRED_FOR:
            raise refusal(
                Refuse(410, label=Label.EXPIRED_BEFORE_USE),
                self.urls.subject,
                Cause.DECOY,
                "expired",
                explanation="It is one of the URLs that were shown as expired.",
            )
        return super().download(request)
