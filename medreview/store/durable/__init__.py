"""Outliving the loss of a disk, and an update during which two apps share one durable folder.

The folder may be a mounted bucket. It cannot lock or rename, it may show another app's files half a minute
late, and it may delete before it uploads. So nothing here rests on seeing the folder as it is:

1. Every write goes into a journal entry whose name no other app can use (`journal`, `folder`).
2. The database is any snapshot, plus every entry that it lacks (`recovery`). An app applies the entries of
   others whenever it sees them, however late.
3. A file is deleted only when whole snapshots hold all that it holds (`snapshots`).

Those three keep every write. Two apps that wrote at once would still make decisions from stale data, so as a
rule only one does, and the other waits for it to end (`lease`). `durability` ties these together.
"""
