"""The review page, and the pictures that it shows."""

from mmcamo.survey.review.page import Find, Photo, Review, write_page
from mmcamo.survey.review.pictures import outline_of, pictures

__all__ = ["Find", "Photo", "Review", "outline_of", "pictures", "write_page"]
