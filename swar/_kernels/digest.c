/* Stamps the module with a hash of its sources, so that a stale wheel can be told from outside. */
#define QUOTED(token) #token
#define EXPANDED(macro) QUOTED(macro)

#ifdef _WIN32
__declspec(dllexport) /* or the linker would drop it */
#endif
const char swar_source_digest[] = EXPANDED(SWAR_SOURCE_DIGEST);
