#!/bin/sh
# Prints each event with its key, repeats included: ./watch.sh kafka:9092
exec kcat -C -u -q -b "$1" -t zonewatch.partition-events -o beginning -f '%k %s\n'
