#include "control/line_table.h"

/* Leaves the debug information of the mapping that it returns locked. NULL if it does not cover the address.
 */
static const struct mapping *lock_function(struct live_process *process, uint64_t address,
                                           Dwarf_Die *function)
{
    const struct mapping *mapping = space_find(process->space, address);
    if (!mapping || !mapping->module || !symbols_lock_dwarf(process->symbols, mapping->module))
        return NULL;
    Dwarf_Die scopes[MAX_INLINE_DEPTH];
    size_t depth = symbols_scopes(process->symbols, mapping->module, address - mapping->bias, scopes);
    if (!depth) {
        symbols_unlock_dwarf(process->symbols, mapping->module);
        return NULL;
    }
    *function = scopes[depth - 1];
    return mapping;
}

uint64_t line_table_end_of_prologue(struct live_process *process, uint64_t entry)
{
    Dwarf_Die function;
    const struct mapping *mapping = lock_function(process, entry, &function);
    if (!mapping)
        return 0;
    AUTO_FREE Dwarf_Addr *ends = NULL;
    bool found = dwarf_entry_breakpoints(&function, &ends) > 0;
    symbols_unlock_dwarf(process->symbols, mapping->module);
    return found ? ends[0] + mapping->bias : 0;
}

static Dwarf_Addr row_address(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

/* Several rows may share an address. */
static bool begins_statement(Dwarf_Lines *rows, size_t count, uint64_t address)
{
    size_t past = 0;
    for (size_t high = count; past < high;) {
        size_t middle = past + (high - past) / 2;
        if (row_address(rows, middle) <= address)
            past = middle + 1;
        else
            high = middle;
    }
    bool begins = false;
    for (size_t i = past; !begins && i > 0 && row_address(rows, i - 1) == row_address(rows, past - 1); i--)
        dwarf_linebeginstatement(dwarf_onesrcline(rows, i - 1), &begins);
    return begins;
}

bool line_table_is_statement(struct live_process *process, uint64_t address)
{
    Dwarf_Die function, unit;
    const struct mapping *mapping = lock_function(process, address, &function);
    if (!mapping)
        return true;
    Dwarf_Lines *rows;
    size_t count;
    bool begins = !dwarf_diecu(&function, &unit, NULL, NULL) ||
                  dwarf_getsrclines(&unit, &rows, &count) != 0 ||
                  begins_statement(rows, count, address - mapping->bias);
    symbols_unlock_dwarf(process->symbols, mapping->module);
    return begins;
}
