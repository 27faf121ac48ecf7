#!/bin/sh
# Runs a command in a new network namespace that has only loopback, so that no test can reach a real device.
# Where that can't be done, runs it as it is; the tests that may multicast then skip.
if command -v ip >/dev/null && unshare --map-root-user --net true 2>/dev/null; then
    [ "$(id -u)" = 0 ] && user= || user=--map-root-user
    FAKELAN_ISOLATED=1 exec unshare $user --net sh -c \
        'ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo src 127.0.0.1 && exec "$@"' sh "$@"
fi
exec "$@"
