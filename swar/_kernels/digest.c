/* Stamps the module with a hash of its sources, so that a stale wheel can be told from outside. */
#define QUOTED(token) #token
#define EXPANDED(macro) QUOTED(macro)

const char swar_source_digest[] = EXPANDED(SWAR_SOURCE_DIGEST);
