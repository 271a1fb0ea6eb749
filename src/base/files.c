#include "base/files.h"

#include "base/meter.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

bool tw_make_folder(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0777) == 0 || tw_fail_errno(error, path, "make the folder");
}

bool tw_write_all(int descriptor, const void *data, size_t size, const char *path, GError **error)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return tw_fail_errno(error, path, "write");
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool tw_reserve_room(const char *path, uint64_t size, GError **error)
{
    struct stat file;
    struct statvfs disk;
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    bool room = descriptor >= 0 && fstat(descriptor, &file) == 0 &&
                (size ? fallocate(descriptor, FALLOC_FL_KEEP_SIZE, 0, file.st_size + (off_t)size)
                      : ftruncate(descriptor, file.st_size)) == 0;
    if (!room && errno == EOPNOTSUPP) {
        room = fstatvfs(descriptor, &disk) != 0 || disk.f_bavail * disk.f_frsize >= size;
        errno = ENOSPC;
    }
    room = room || tw_fail_errno(error, path, "write");
    if (descriptor >= 0)
        close(descriptor);
    return room;
}

bool tw_publish(const char *draft, const char *path, GError **error)
{
    TW_METER(TW_WRITING);
    int descriptor = open(draft, O_RDONLY | O_CLOEXEC);
    bool flushed = (descriptor >= 0 && fsync(descriptor) == 0) || tw_fail_errno(error, path, "write");
    if (descriptor >= 0)
        close(descriptor);
    return flushed && (rename(draft, path) == 0 || tw_fail_errno(error, path, "write"));
}

bool tw_write_text(const char *path, const char *text, GError **error)
{
    TW_METER(TW_WRITING);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0666, NULL) ||
           tw_fail_errno(error, path, "write");
}
