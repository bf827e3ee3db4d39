"""The review page, and the pictures that it shows."""

from mmcamo.survey.review.page import write_page

__all__ = ["write_page"]
