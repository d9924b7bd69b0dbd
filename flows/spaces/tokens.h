#ifndef FLOWS_SPACES_TOKENS_H
#define FLOWS_SPACES_TOKENS_H

#include <tapeflow/flows/space.h>

/* 1 where two tokens differ, else 0. */
ad_tensor flow_tokens_differ(ad_tensor a, ad_tensor b);

#endif
