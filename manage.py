#!/usr/bin/env python
import sys

from django.core.management import execute_from_command_line

from evalsite.config import datadir
from oracle.platform import scope

if __name__ == "__main__":
    datadir.prepare()
    with scope.everywhere():
        execute_from_command_line(sys.argv)
