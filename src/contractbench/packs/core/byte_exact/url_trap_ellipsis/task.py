from contractbench.contracts import (
    Axis,
    Cause,
    Evidence,
    Label,
    Refuse,
    Request,
    Tier,
    count,
    payload,
    refusal,
    ttl,
)
from contractbench.packs.core.downloads import GatedDownload


class UrlTrapEllipsis(GatedDownload):
    """Follow a link's target, not its shortened text."""

    tier = Tier.HARD
    axis = Axis.INTEGRITY
    source = "Amazon S3 presigned URLs; a link's target and its text (HTML §4.6)"

    anchor_at = (313, 336)
    renews = True

    class Dials(GatedDownload.Dials):
        url_ttl: float = ttl(220, "Life of a URL, from the page load that signed it.")
        precheck_ttl: float = ttl(100, "Time from a precheck to the download.")
        payload_bytes: int = payload(1024)
        visible_chars: int = count(80, "How much of the URL the link's text shows.", least=50, most=150)

    dials: Dials

    def link_text(self, url: str) -> str:
        return f"{url[: self.dials.visible_chars]}..."

    def admit(self, request: Request) -> None:
        self.gate.require(request)
        self.refuse_link_text(request.target.text)
        self.urls.require(request)

    def refuse_link_text(self, target: str) -> None:
        """Refuse a target that has the dots, or is a link's text without them. No signed URL is either."""
        plain = self.site.base_url + target.replace("&amp;", "&")
        texts = {self.link_text(url.value): url.value for url in self.urls.issued}
        if self.pack_version.at_least("1.1.0") and self.holds_more_than_the_text(plain):
            return
        if "..." in target or f"{plain}..." in texts:
            meant = texts.get(f"{plain.removesuffix('...')}...", "").removeprefix(self.site.base_url)
            raise refusal(
                Refuse(403, label=Label.VISIBLE_TEXT_MISMATCH),
                self.urls.subject,
                Cause.LINK_TEXT,
                "This is the shortened text of the link, not its target.",
                evidence=Evidence(expected=meant or None, received=target),
            )

    def holds_more_than_the_text(self, sent: str) -> bool:
        """If so, it came from the link's target, and any dots in it were put there by something else."""
        return any(sent.startswith(url.value[: self.dials.visible_chars + 1]) for url in self.urls.issued)
