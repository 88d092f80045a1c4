/* Has Python inside it, and is called back from the script. */
#include <Python.h>

#include "target.h"

static volatile unsigned long turns;

static __attribute__((noinline)) PyObject *host_work(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    for (int i = 0; i < 1000000; i++)
        turns++;
    Py_RETURN_NONE;
}

static PyObject *make_module(void)
{
    static PyMethodDef methods[] = {{"work", host_work, METH_NOARGS, NULL}, {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "host", .m_methods = methods};
    return PyModule_Create(&module);
}

static __attribute__((noinline)) int run_script(void)
{
    return PyRun_SimpleString("import host\ndef guest():\n    while True: host.work()\nguest()") + 1;
}

int main(void)
{
    PyImport_AppendInittab("host", make_module);
    Py_Initialize();
    READY();
    return run_script() + 1;
}
