# What `install` and `run` share. They source it from the root of the checkout.
# shellcheck shell=bash
cache=$PWD/.cache/windows
home=$cache/python
export PATH=$PWD/.cache/uv/bin:$PATH
export WINEPREFIX=$cache/wine WINELOADER=/usr/lib/wine/wine64 WINEDEBUG=-all
# No .NET, browser, desktop menu or debugger.
export WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
WINEDLLOVERRIDES+=";ucrtbase=n,b" # Microsoft's C library, from conda-forge. NumPy needs all of it.
export WINEPATH="Z:$home;Z:$home/Library/bin;Z:$home/Scripts"
WINEPATH=${WINEPATH//\//\\}
export LC_ALL=C.UTF-8 # Wine reads file names in this encoding. Python still gets code page 1252.

# Through pipes, because Wine cannot give Python every kind of Unix file as a standard stream.
windows_python() {
  true | timeout 1200 "$WINELOADER" "$home/python.exe" "$@" 2>&1 | cat
}
