# An allocator for NumPy (NEP 49) that takes large arrays from a Python function.

from cpython.pycapsule cimport (
    PyCapsule_GetContext, PyCapsule_GetPointer, PyCapsule_New, PyCapsule_SetContext,
)
from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

cdef enum:
    NUMPY_SET_HANDLER = 304  # its place in the table of NumPy's C functions, from 1.22 through 2
    BLOCK_HEAD = 64

ctypedef object (*SetHandler)(object)

cdef struct NumpyHandler:  # the layout of PyDataMem_Handler
    char name[127]
    unsigned char version
    void* context
    void* (*malloc)(void*, size_t) noexcept nogil
    void* (*calloc)(void*, size_t, size_t) noexcept nogil
    void* (*realloc)(void*, void*, size_t) noexcept nogil
    void (*free)(void*, void*, size_t) noexcept nogil

cdef struct BlockHead:  # lies BLOCK_HEAD bytes before the data
    size_t size
    PyObject* owner  # NULL for memory from malloc

cdef struct Spilling:
    NumpyHandler handler
    size_t least_size
    PyObject* provide


cdef BlockHead* provided_block(object provide, size_t size) noexcept:
    cdef unsigned char[::1] view
    owner = provide(size)
    if owner is None:
        return NULL
    view = owner
    Py_INCREF(owner)
    (<BlockHead*>&view[0]).owner = <PyObject*>owner
    return <BlockHead*>&view[0]


cdef void* new_block(Spilling* spilling, size_t size, bint is_zeroed) noexcept nogil:
    cdef size_t whole = BLOCK_HEAD + size
    cdef BlockHead* head
    if size >= spilling.least_size:
        with gil:
            head = provided_block(<object>spilling.provide, whole)
    else:
        head = <BlockHead*>(calloc(whole, 1) if is_zeroed else malloc(whole))
        if head != NULL:
            head.owner = NULL
    if head == NULL:
        return NULL
    head.size = size
    return <char*>head + BLOCK_HEAD


cdef void* spilling_malloc(void* spilling, size_t size) noexcept nogil:
    return new_block(<Spilling*>spilling, size, False)


cdef void* spilling_calloc(void* spilling, size_t count, size_t size) noexcept nogil:
    return new_block(<Spilling*>spilling, count * size, True)


cdef void* spilling_realloc(void* spilling, void* data, size_t size) noexcept nogil:
    cdef void* moved = new_block(<Spilling*>spilling, size, False)
    if moved != NULL and data != NULL:
        memcpy(moved, data, min(size, (<BlockHead*>(<char*>data - BLOCK_HEAD)).size))
        spilling_free(spilling, data, 0)
    return moved


cdef void spilling_free(void* spilling, void* data, size_t size) noexcept nogil:
    if data == NULL:
        return
    cdef BlockHead* head = <BlockHead*>(<char*>data - BLOCK_HEAD)
    if head.owner == NULL:
        free(head)
    else:
        with gil:
            Py_DECREF(<object>head.owner)


cdef void free_spilling(object capsule) noexcept:
    cdef Spilling* spilling = <Spilling*>PyCapsule_GetContext(capsule)
    Py_DECREF(<object>spilling.provide)
    free(spilling)


def spilling_handler(size_t least_size, provide):
    """`provide(size)` gives a writable buffer of zeros, or None. Arrays keep the handler alive."""
    cdef Spilling* spilling = <Spilling*>calloc(1, sizeof(Spilling))
    if spilling == NULL:
        raise MemoryError()
    cdef NumpyHandler* handler = &spilling.handler
    memcpy(handler.name, <char*>b"swar", 4)
    handler.version, handler.context = 1, spilling
    handler.malloc, handler.calloc = spilling_malloc, spilling_calloc
    handler.realloc, handler.free = spilling_realloc, spilling_free
    spilling.least_size, spilling.provide = least_size, <PyObject*>provide
    Py_INCREF(provide)
    capsule = PyCapsule_New(handler, "mem_handler", free_spilling)
    PyCapsule_SetContext(capsule, spilling)
    return capsule


def set_numpy_handler(numpy_functions, handler):
    """For the current context. Returns the handler that was in force."""
    cdef void** functions = <void**>PyCapsule_GetPointer(numpy_functions, NULL)
    return (<SetHandler>functions[NUMPY_SET_HANDLER])(handler)
