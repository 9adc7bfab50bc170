# A container's first process. It runs one command at a time for container.py, and ends it at its limits.
# It exits when its input closes, also because hunklab was killed, and the container goes with it.
# The watch uses bash's builtins alone, so it works while a command has taken every process that is allowed.

set -m # or commands would start with SIGINT ignored
trap : HUP INT QUIT TERM USR1 USR2 ALRM
own=/run/hunklab
day=86400 # of silence, which is how a lost connection to a remote engine looks
page=$(getconf PAGESIZE) || page=4096

measure() {
    local folder name value stat resident shared
    processes=-2 ticks=0 memory=0 written=0 starved=0
    for folder in /proc/[0-9]*; do
        read -r stat <"$folder/stat" && read -r _ resident shared _ <"$folder/statm" || continue
        set -- ${stat##*) }
        ((processes += 1, ticks += ${12} + ${13} + ${14} + ${15}, memory += (resident - shared) * page))
        { read -r _ && read -r _ value; } <"$folder/io" && ((written += value))
    done
    while read -r name value; do [[ $name == oom_kill ]] && starved=$value; done </proc/vmstat
}

look() {
    local blocks
    measure
    # Counting the files is slow, so it waits until enough was written for them to matter.
    if ((processes <= most_processes && memory + files + written - counted > most_kb * 1024)); then
        files=0 counted=$written
        while read -r blocks; do ((files += blocks * 512)); done \
            < <(find / /dev/shm -xdev -type f -cnewer $own/input -printf '%b\n')
    fi
    if ((processes > most_processes)); then
        limit=processes
    elif ((memory + files > most_kb * 1024)); then
        limit=memory
    elif ((ticks - first_ticks > most_ticks)); then
        limit=CPU
    fi
}

for program in head base64 find tar xargs; do
    $program --version 2>/dev/null | grep -q GNU || { echo "the image lacks GNU $program"; exit 1; }
done
echo hunklab-sandbox
exec 3>&2 2>/dev/null # bash's notices of jobs would bury the cause of an early end

while read -rt $day mark script_bytes input_bytes most_ticks most_kb most_processes; do
    [[ $mark ]] || continue
    {
        mkdir -p $own && head -c "$script_bytes" | base64 -d >$own/script &&
            head -c "$input_bytes" | base64 -d >$own/input
    } 2>&3 || exit
    measure
    first_ticks=$ticks first_starved=$starved counted=$written files=0 limit=
    echo "$mark-start"
    (
        ulimit -c 0 -d "$most_kb" -f "$most_kb" 2>/dev/null
        bash $own/script <$own/input
        echo "$mark-exit $?"
    ) 2>&1 3>&- &
    command=$! looks=0
    # An empty line asks for the end of the command. Two are sent, since a read that times out can lose one.
    until read -rt 0.5; do
        (($? > 128 && ++looks < 2 * day)) || exit
        [[ $limit ]] || look
        if [[ $limit ]] || ! kill -0 $command; then echo "$mark-exit 137"; fi
    done
    for _ in {1..200}; do
        kill -9 -1 || break
        wait
        sleep 0.01
    done
    measure
    free=$(stat -fc '%a * %S' /)
    echo "$mark-end $((ticks - first_ticks)) $((starved - first_starved)) $((free)) $limit."
done
