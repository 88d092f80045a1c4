/* The one table of views. To add a view, add a row here, and its maker in a file of query/views.
 *
 * A row has the view's id, its maker (see inquiry.h), its kind of page on the screen (see ui/page.h), and
 * then the members of `struct view_info`. Whoever includes this defines VIEW, and takes the parts that it
 * needs. */

/* clang-format off */
VIEW(VIEW_LINES, make_lines, table_page, N_("lines"), N_("Lines"), '1',
     N_("source lines, by the share of stacks that each is on"),
     LIST(SHARES, WHERE), LIST(LINE_FIELDS, PART_FIELDS), COLUMN_PERCENT, .lists_sites = true, .folds = true)
VIEW(VIEW_FUNCTIONS, make_functions, table_page, N_("functions"), N_("Functions"), '2',
     N_("functions, with their total and their own time"),
     LIST(SHARES, WHERE), LIST(LINE_FIELDS, PART_FIELDS), COLUMN_PERCENT, .lists_sites = true, .folds = true)
VIEW(VIEW_CALLS, make_calls, calls_page, N_("calls"), N_("Calls"), '2',
     N_("exact counts of calls, and the mean time of one"),
     LIST(COLUMN_CALLS, COLUMN_CALLS_PER_SECOND, COLUMN_SECONDS_PER_CALL, COLUMN_PERCENT, COLUMN_EXACT,
          COLUMN_FUNCTION, COLUMN_NOTE),
     LIST(PLACE_FIELDS, COLUMN_CALLS, COLUMN_EXACT, COLUMN_CALLS_PER_SECOND, COLUMN_SECONDS_PER_CALL,
          COLUMN_PERCENT, COLUMN_SELF_PERCENT, COLUMN_SECONDS, COLUMN_SELF_SECONDS, COLUMN_NOTE),
     COLUMN_CALLS, .needs = NEEDS_COUNTS, .is_of_time = true,
     .if_empty = N_("No calls are being counted. Press # here to name a function, or on a row of another view."))
VIEW(VIEW_STACKS, make_stacks, stacks_page, N_("stacks"), N_("Stacks"), '3',
     N_("whole stacks, the heaviest first"),
     LIST(COLUMN_PERCENT, COLUMN_SAMPLES, COLUMN_FUNCTION, COLUMN_PLACE),
     LIST(COLUMN_PERCENT, COLUMN_SAMPLES, TIME_FIELDS, COLUMN_CUT, COLUMN_FRAMES, PART_FIELDS),
     COLUMN_PERCENT, .subject = SUBJECT_SAMPLES, .about = N_("stacks of %s"), .lists_stacks = true)
VIEW(VIEW_SNAPSHOTS, make_snapshots, snapshots_page, N_("snapshots"), N_("Snapshots"), '3',
     N_("twenty whole samples drawn by weight, with their arguments"),
     LIST(SAMPLE_SHOWN), LIST(SAMPLE_FIELDS), COLUMN_NONE, .needs = NEEDS_ARGUMENTS, .lists_stacks = true,
     .marks_common = true, .is_of_time = true)
VIEW(VIEW_TREE, make_tree, tree_page, N_("tree"), N_("Tree"), '4',
     N_("the tree of calls between functions, top-down or bottom-up"),
     LIST(COLUMN_PERCENT, COLUMN_SELF_PERCENT, COLUMN_CPU_PERCENT, COLUMN_WAIT_PERCENT, WHERE),
     LIST(TREE_FIELDS), COLUMN_PERCENT, .is_tree = true)
VIEW(VIEW_FLAME, make_flame, flame_page, N_("flame"), N_("Flame graph"), '5',
     N_("the tree of calls, each as wide as its share"),
     LIST(COLUMN_PERCENT, COLUMN_SELF_PERCENT, WHERE), LIST(TREE_FIELDS), COLUMN_FUNCTION, .is_no_option = true)
VIEW(VIEW_WAITS, make_waits, table_page, N_("waits"), N_("Waits"), '6',
     N_("waiting time by line, system call and object, and what a lock's owner did"),
     LIST(COLUMN_PERCENT, COLUMN_WAIT_SECONDS, COLUMN_FUNCTION, COLUMN_PLACE, COLUMN_WAIT_KIND, COLUMN_SYSCALL,
          COLUMN_OBJECT),
     LIST(LINE_FIELDS, COLUMN_SYSCALL, COLUMN_OBJECT, COLUMN_WAIT_KIND, COLUMN_ROLE, COLUMN_KERNEL_WORK),
     COLUMN_PERCENT, .lists_waits = true, .is_of_time = true,
     .if_empty = N_("No thread in scope has waited. t chooses other threads."))
VIEW(VIEW_THREADS, make_threads, threads_page, N_("threads"), N_("Threads"), '7',
     N_("each thread, and what it did over time"),
     LIST(COLUMN_PERCENT, COLUMN_TID, COLUMN_NAME, COLUMN_COMMAND, COLUMN_CPU_SECONDS, COLUMN_WAIT_SECONDS,
          COLUMN_QUEUE_SECONDS, COLUMN_IDLE, COLUMN_STRIP),
     LIST(THREAD_FIELDS, COLUMN_IDLE, COLUMN_PERCENT, COLUMN_SAMPLES, TIME_FIELDS, PLACE_FIELDS, COLUMN_COMMAND,
          PART_FIELDS),
     COLUMN_CPU_SECONDS, .percent_title = /* xgettext:no-c-format */ N_("% of scope"))
VIEW(VIEW_EXECUTABLES, make_executables, table_page, N_("executables"), N_("Executables"), '7',
     N_("the time of each program, where there are several"),
     LIST(COLUMN_PERCENT, COLUMN_CPU_SECONDS, COLUMN_WAIT_SECONDS, COLUMN_NAME, COLUMN_FILE),
     LIST(COLUMN_NAME, COLUMN_FILE, COLUMN_PERCENT, COLUMN_SAMPLES, TIME_FIELDS, PART_FIELDS), COLUMN_PERCENT,
     .percent_title = /* xgettext:no-c-format */ N_("% of scope"))
VIEW(VIEW_STALLS, make_stalls, stalls_page, N_("stalls"), N_("Stalls"), '8',
     N_("the turns of an event loop or a worker that took far longer than usual"),
     LIST(COLUMN_CLOCK, COLUMN_SECONDS, COLUMN_USUAL_SECONDS, COLUMN_TID, COLUMN_FUNCTION, COLUMN_PLACE),
     LIST(COLUMN_DATE, COLUMN_SECONDS, COLUMN_USUAL_SECONDS, THREAD_FIELDS, COLUMN_STATE, PLACE_FIELDS, COLUMN_FRAMES),
     COLUMN_SECONDS, .is_of_time = true,
     .if_empty = N_("No stall so far. A stall is a turn, from one wait for work to the next, that takes ten times "
                    "as long as usual, and 20 ms at least."))
VIEW(VIEW_FINDINGS, make_findings, findings_page, N_("findings"), N_("Findings"), 0,
     N_("why it is slow or stuck, from the symptom to the cause"),
     LIST(COLUMN_PERCENT), LIST(COLUMN_PERCENT, PLACE_FIELDS), COLUMN_NONE, .is_no_option = true, .is_of_time = true)
VIEW(VIEW_CALLERS, make_callers, callers_page, "callers", N_("Callers"), 0,
     N_("the callers and callees of a function or a line"),
     LIST(COLUMN_ROLE, SHARES, WHERE), LIST(COLUMN_ROLE, LINE_FIELDS, PART_FIELDS), COLUMN_PERCENT,
     .subject = SUBJECT_SITE, .about = N_("callers of %s"))
VIEW(VIEW_SOURCE, make_source, source_page, "source", N_("Source"), 0,
     N_("the sampled lines of one source file, in its order"),
     LIST(SHARES, COLUMN_LINE, COLUMN_FUNCTION), LIST(LINE_FIELDS, PART_FIELDS), COLUMN_LINE, .subject = SUBJECT_FILE,
     .about = "%s")
VIEW(VIEW_INSTRUCTIONS, make_instructions, instructions_page, "instructions", N_("Instructions"), 0,
     N_("the machine code of a function, with the share of each instruction"),
     LIST(COLUMN_PERCENT, COLUMN_SELF_PERCENT, COLUMN_ADDRESS, COLUMN_TEXT, COLUMN_PLACE),
     LIST(COLUMN_ADDRESS, COLUMN_TEXT, LINE_FIELDS, PART_FIELDS), COLUMN_NONE, .subject = SUBJECT_FUNCTION,
     .about = N_("instructions of %s"), .needs = NEEDS_CODE)
VIEW(VIEW_PATHS, make_paths, paths_page, "paths", N_("Paths"), 0,
     N_("how often a function takes each sequence of its lines"),
     LIST(COLUMN_PERCENT, COLUMN_PATH_COUNT, COLUMN_LINES),
     LIST(COLUMN_FUNCTION, COLUMN_FILE, COLUMN_LINES, COLUMN_PATH_COUNT, COLUMN_PERCENT),
     COLUMN_PERCENT, .subject = SUBJECT_FUNCTION, .about = N_("paths of %s"), .needs = NEEDS_TRACE, .is_of_time = true,
     .if_empty = N_("No call of this function has been traced."))
VIEW(VIEW_SAMPLES, make_samples, sample_page, "samples", N_("Samples"), 0,
     N_("single samples, in the order of time"),
     LIST(SAMPLE_SHOWN), LIST(COLUMN_SECONDS, COLUMN_SAMPLES, SAMPLE_FIELDS), COLUMN_NONE,
     .subject = SUBJECT_SAMPLES)
VIEW(VIEW_DIFF, make_no_diff, diff_page, "diff", N_("Changes"), 0,
     N_("what changed between two profiles"),
     LIST(COLUMN_CHANGE_SECONDS, COLUMN_CHANGE, COLUMN_MARGIN, COLUMN_SIGNIFICANT, COLUMN_BEFORE_PERCENT, COLUMN_AFTER_PERCENT,
          COLUMN_BEFORE_SECONDS, COLUMN_AFTER_SECONDS, COLUMN_FUNCTION, COLUMN_PLACE),
     LIST(PLACE_FIELDS, COLUMN_BEFORE_PERCENT, COLUMN_AFTER_PERCENT, COLUMN_CHANGE, COLUMN_MARGIN,
          COLUMN_BEFORE_SECONDS, COLUMN_AFTER_SECONDS, COLUMN_SIGNIFICANT, COLUMN_OWN, COLUMN_CHANGE_SECONDS,
          COLUMN_BEFORE_BYTES, COLUMN_AFTER_BYTES, COLUMN_CHANGE_BYTES),
     COLUMN_NONE, .is_no_option = true, .folds = true)
/* clang-format on */

#undef VIEW
