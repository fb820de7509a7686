# shellcheck shell=bash
# For building and checking the packages, and for showing a program another time than the clock's.
need_packages dpkg-dev binutils rpm lintian man-db faketime
