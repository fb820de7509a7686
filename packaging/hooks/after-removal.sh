# shellcheck shell=sh
# With the generator gone, this drops the units that it made.
for_each_manager systemctl daemon-reload
