#!/usr/bin/env bash
# Usage: browser.sh DIR
# Makes DIR/chromium, which runs Debian's Chromium. Its packages are unpacked, not installed.
set -euo pipefail

mkdir -p "$1"
root=$(realpath "$1")
apt=$root/apt
rm -rf "$root/debian"
mkdir -p "$apt"/{lists,archives}/partial

options=(-qq -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)"
  -o Dir::State::lists="$apt/lists" -o Dir::Cache="$apt")
apt-get "${options[@]}" update
apt-get "${options[@]}" install --yes --download-only --reinstall --no-install-recommends \
  chromium chromium-common
for package in "$apt"/archives/*.deb; do
  dpkg-deb --extract "$package" "$root/debian"
done
rm -r "$apt"

# Debian's own /usr/bin/chromium is a script that expects an installed package.
libraries=$root/debian/usr/lib/$(gcc -print-multiarch)
printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' \
  "$libraries:$libraries/pulseaudio:${libraries/debian\/usr/debian}" \
  "$root/debian/usr/lib/chromium/chromium" >"$root/chromium"
chmod +x "$root/chromium"
"$root/chromium" --version >/dev/null
