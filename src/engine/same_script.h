/* same_script.h: whether a job's state can serve a script. */
#pragma once

#include "base/error.h"

bool option_is_free(Str key);       /* it leaves what a job has computed as it is */
bool option_is_credential(Str key); /* it is free, and belongs with the table's 'url' */
/* They may differ in spacing, comments, the case of keywords, and the options that leave what was computed as it is.
 * Otherwise it is ERR_CHANGED, pointing into `now`. */
bool scripts_agree(Str before, Str now, const char *folder, Error *err);
