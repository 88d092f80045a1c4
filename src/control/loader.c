#include "control/loader.h"

#include "base/i18n.h"
#include "control/entry_points.h"
#include "control/stepper.h"

/* Dynamic linkers call this function for debuggers: glibc's before and after it maps, musl's only after. */
static const char announcer[] = "ld-*:_dl_debug_state";

struct error *loader_map_libraries(struct live_process *process)
{
    entry_points found = {0};
    if (!entry_points_find(process, announcer, &found))
        return NULL;
    uint64_t address = found.items->address;
    int announcements = strstr(found.items->module->path, "ld-musl") ? 1 : 2;
    VEC_FREE(&found);

    struct stepper stepper;
    stepper_init_at_exec(&stepper, process->pid);
    enum move move = MOVE_ARRIVED;
    for (; announcements > 0 && move == MOVE_ARRIVED; announcements--) {
        stepper_start(&stepper, address, 0);
        move = stepper_wait(&stepper, NO_DEADLINE);
    }
    if (!stepper_halt(&stepper) || move != MOVE_ARRIVED)
        return error_new(_("the command ended before its libraries were loaded"));
    return live_process_load(process);
}
