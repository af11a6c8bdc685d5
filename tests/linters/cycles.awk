# Names each cycle of includes among the files given. A unit is a .c with its .h.
# A layer check cannot see these: they lie within one folder, and make its files one tangle.
function unit_of(path) {
	sub(/\.[^.\/]*$/, "", path)
	return path
}

# Prints a shortest cycle through `start`, if it is on one that no earlier report has covered.
function report_cycle(start, queue, came_from, head, tail, unit, targets, count, i, text) {
	queue[tail = 1] = start
	for (head = 1; head <= tail; head++) {
		unit = queue[head]
		count = split(includes[unit], targets, " ")
		for (i = 1; i <= count; i++) {
			if (targets[i] == start) {
				for (text = start; unit != start; unit = came_from[unit]) {
					text = unit " -> " text
					reported[unit] = 1
				}
				print "include cycle: " start " -> " text
				return 1
			}
			if (!(targets[i] in came_from)) {
				came_from[targets[i]] = unit
				queue[++tail] = targets[i]
			}
		}
	}
	return 0
}

FNR == 1 {
	from = unit_of(FILENAME)
	units[++unit_count] = from
}

/^#[ \t]*include "/ {
	split($0, quoted, "\"")
	# A guest names its own architecture's headers without a folder.
	count = split(quoted[2] ~ /\// ? "" : "x86_64 aarch64 arm", arches, " ")
	for (i = 1; i <= count; i++)
		if (from !~ /^arch\// || index(from, "arch/" arches[i] "/") == 1)
			add_include("arch/" arches[i] "/guest/" quoted[2])
	add_include(quoted[2])
}

function add_include(path) {
	if (unit_of(path) != from)
		includes[from] = includes[from] " " unit_of(path)
}

END {
	for (n = 1; n <= unit_count; n++)
		if (!(units[n] in reported)) {
			reported[units[n]] = 1
			found += report_cycle(units[n])
		}
	exit found > 0
}
