/* A class names its source by its package alone. These are the folders in which that path may begin. */
#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"
#include "runtimes/hotspot/hotspot.h"
#include "target/proc.h"

enum {
    MOST_STARTS = 6,
    COMMAND_BYTES = 8192,
};

/* As seen from a project's folder, and from where Maven and Gradle put its archive and its classes. */
static void add_folders(char **list, const char *start)
{
    static const char *const ways[] = {
        "",
        "/src",
        "/../src",
        "/src/main/java",
        "/../src/main/java",
        "/../../src/main/java",
        "/../../../../src/main/java",
        "/src/main/kotlin",
        "/../../src/main/kotlin",
    };
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        AUTO_FREE char *folder = xasprintf("%s%s", start, ways[i]);
        text_list_add(list, "\n", folder);
    }
}

char *hotspot_list_source_folders(pid_t pid)
{
    char command[COMMAND_BYTES], here[PATH_MAX], *list = NULL;
    ssize_t size = proc_read(command, sizeof command, "%d/cmdline", pid);
    proc_read_link(here, "%d/cwd", pid);
    unsigned starts = 0;
    bool names_path = false;
    for (char *word = command, *next; word < command + size; word = next) {
        next = word + strlen(word) + 1;
        bool is_option = fnmatch("-@(cp|classpath|-class-path|jar)", word, FNM_EXTMATCH) == 0;
        for (char *rest = names_path || text_matches("*.java", word) ? word : NULL;
             rest && starts < MOST_STARTS; starts++) {
            const char *entry = strsep(&rest, ":");
            AUTO_FREE char *start = *entry == '/' ? xstrdup(entry) : xasprintf("%s/%s", here, entry);
            if (fnmatch("*@(.jar|.java|/[*])", start, FNM_EXTMATCH) == 0)
                *strrchr(start, '/') = '\0';
            add_folders(&list, start);
        }
        names_path = is_option;
    }
    if (*here)
        add_folders(&list, here);
    return list;
}
