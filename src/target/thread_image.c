#include "target/thread_image.h"

void thread_image_set_registers(struct thread_image *image, const struct cpu *cpu, bool in_wait)
{
    image->stopped = true;
    image->registers = cpu_registers(cpu);
    if (in_wait) /* the result of the call is yet to come */
        image->registers.known &= ~REGISTER_BIT(REGISTER_RESULT);
    image->thread_pointer = cpu_thread_pointer(cpu);
    image->call = proc_syscall_from_cpu(cpu);
    image->call.running = !in_wait;
    image->call.number = in_wait ? image->call.number : -1;
}

void thread_image_set_unstopped(struct thread_image *image, pid_t pid)
{
    struct proc_stat stat = {0};
    proc_read_stat(pid, image->tid, &stat);
    image->stopped = false;
    image->state = stat.state == 'R'   ? STATE_RUNNING
                   : stat.state == 'S' ? STATE_ASLEEP
                                       : STATE_UNINTERRUPTIBLE;
    if (!proc_read_syscall(pid, image->tid, &image->call))
        image->call = (struct proc_syscall){.running = true, .number = -1};
    image->registers = image->call.running ? (struct registers){0} : proc_syscall_registers(&image->call);
}
