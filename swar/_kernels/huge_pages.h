/* A hint to back a table with huge pages, where the system takes one. */
#if defined(__linux__)
#include <sys/mman.h>
#endif
#ifdef MADV_HUGEPAGE
#define ask_for_huge_pages(start, size) ((void)madvise(start, size, MADV_HUGEPAGE))
#else
#define ask_for_huge_pages(start, size) ((void)0)
#endif
