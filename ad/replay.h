/* Running recorded ops again on new inputs, which saves finding, checking and recording them. */
#ifndef AD_REPLAY_H
#define AD_REPLAY_H

#include <tapeflow/ad/tape.h>

typedef struct ad_replay ad_replay;

/* Makes the latest `count` tensors, which ad_empty() made, the inputs of the ops that follow. */
ad_replay *ad_replay_begin(ad_tape *tape, int count);

/* Ends the recording, which lasts like a tensor. False if it cannot be replayed: whoever made it
 * has read some tensor's values, and so might do otherwise for other inputs. */
bool ad_replay_end(ad_replay *replay);

/* Promises that only these tensors, of which some may be absent, will be read from now on, and that
 * none will be differentiated. The others then share a little memory, which stays in cache. */
void ad_replay_keep_only(ad_replay *replay, int count, const ad_tensor *results);

/* Recomputes, in place, all that depends on the inputs. What ops keep for derivatives goes on the
 * tape afresh; they keep less if `differentiated` is false. */
void ad_replay_run(const ad_replay *replay, bool differentiated);

#endif
