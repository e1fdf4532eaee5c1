# Usage: memcheck.sh STATUS PATIENCE COMMAND...
# Runs the command and its children under valgrind's memcheck. If any of them makes an invalid access, this
# prints memcheck's first reports and ends with STATUS, at most PATIENCE seconds later. Otherwise it ends as
# the command did.
status=$1 patience=$2
shift 2
logs=$(mktemp -d)
exec 3>&2 2>/dev/null  # the shell would announce a death, with the whole of valgrind's command line

# These allocators carve their blocks out of pools, in which memcheck sees no bounds.
export PYTHONMALLOC=malloc ARROW_DEFAULT_MEMORY_POOL=system

valgrind --xml=yes --xml-file="$logs/%p.xml" --log-file="$logs/%p.log" --suppressions="${0%.sh}.supp" \
    --trace-children=yes --fair-sched=yes --vgdb=no --keep-debuginfo=yes --num-callers=24 \
    --redzone-size=64 --freelist-vol=200000000 --undef-value-errors=no --show-mismatched-frees=no \
    --show-leak-kinds=none --errors-for-leak-kinds=none "$@" 2>&3 3>&- &

invalid='<kind>Invalid\(Read\|Write\|Free\|Jump\)<'
found() { grep -qs "$invalid" "$logs"/*.xml; }
# A parent may wait for ever for a child that died, so the command's end is not awaited after a finding.
while kill -0 $! && ! found; do sleep 0.2; done
for ((waited = 0; waited < 5 * patience; waited++)); do kill -0 $! && sleep 0.2; done

if ! found; then
    wait $!
    ended=$?
    grep -hs -e '^valgrind:' -e 'unhandled instruction' "$logs"/*.log >&3
    exit $ended
fi
kill -TERM $!
grep -l "$invalid" $(ls -tr "$logs"/*.xml) | while read -r log; do
    sed -n '/<error>/,/<\/error>/s/^ *//p' "$log" | tr -d '\n' | sed 's/<\/error>/&\n/g' | grep "$invalid"
done | head -n 16 >&3
exit "$status"
