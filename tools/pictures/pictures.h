/* Folders of PNG and JPEG files, as tables of images and back. */
#ifndef TOOLS_PICTURES_PICTURES_H
#define TOOLS_PICTURES_PICTURES_H

#include "tools/command.h"
#include <string.h>
#include <sys/stat.h>

/* Whether it is a folder, or ends in a slash. NULL is not. */
static inline bool pictures_is_folder(const char *path)
{
    struct stat status;
    return path && *path &&
           (path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)));
}

/* The pictures in a folder, in the order of their names, with its subfolders as their labels. They
 * are cropped and resized to suit `options.like`, or else to `size` unless that is 0. Stops the
 * tool on failure. */
flow_table *pictures_read(const char *folder, int size, flow_read_options options);

/* Makes the folder, or stops the tool unless it is empty and the codec is of pictures. */
void pictures_prepare(const char *folder, const flow_codec *codec);

/* Writes decoded rows `first` onwards, of `total`, as numbered files. Those with a label go in its
 * subfolder. */
bool pictures_write(const char *folder, const flow_codec *codec, const double *values,
                    int64_t first, int64_t count, int64_t total, ad_error *error);

#endif
