"""This module names the answers of the questions that have three buttons."""

from enum import StrEnum


class Response(StrEnum):
    """A response is the button that a rater pressed."""

    YES = "yes"
    NO = "no"
    NOT_SURE = "not_sure"
    LEFT = "left"
    RIGHT = "right"


class Choice(StrEnum):
    """A choice is what a response says about the pair, whichever side each image was on."""

    NO = "no"
    NOT_SURE = "not_sure"
    YES = "yes"


CHOICES = tuple(Choice)  # an answer's code is its index here, and its score is the code minus one
YES_OR_NO = (Response.YES, Response.NO, Response.NOT_SURE)
SIDES = (Response.LEFT, Response.RIGHT, Response.NOT_SURE)
