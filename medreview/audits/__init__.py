"""Audits: who rates which output, and which of their ratings count.

Clinicians can rate only a few of a run's outputs, and figures about the whole run are then drawn from those
few. That is sound only if the outputs were chosen by chance and rated blind. Each rule here protects one or
the other.

The words
    entry      One output in an audit's random order. A rater knows it by its position alone, since an
               output's id would tell the models apart.
    unit       What is drawn: one output if the audit has one run, and else one dialogue with every run's
               output for it. An audit's `size` is the number of units to rate, from the start of its order.
    team       The audit's named raters or, if it names none, everyone who has rated its runs in the app.
    share      The number of units that a named rater is to rate. Shares are equal, to within one.
    visit      To rate an output, or to skip it.
    blind      Not having seen the output's judges, its answer key or another clinician's rating of it.
    target     `target_raters`, the number of blind ratings that the queue seeks for an entry. It is 1, or the
               audit's `overlap_raters` for the share of units that overlap, but at most the named raters.
    minimum    `minimum_raters`, the number of ratings that an entry must have, even if they cannot be blind.
               It equals the target, except that an audit which names no raters can count on only one.

The life of a rating
    1. `design` shuffles the outputs once and stores the order, with the draw of which units overlap.
    2. `queue` gives a rater the first unit that is short of raters, and `holds` reserves it while they read.
       It stops at the rater's share, which `shares` works out, unless they choose to do more.
       A rater may instead ask for the outputs that the judges' scores make suspect, which `flagged` ranks.
    3. `drafts` keeps what they enter. On Save, `rating` appends a rating, which records the queue that it
       came from and whether it was blind. A change appends a revision. Nothing is overwritten.
    4. `blinding` decides what they may see afterwards, and records that they have seen it. `own_ratings`
       lists their ratings, and shows the judges when they ask.
    5. `counting` works out, each time that figures are asked for, how far the random sample has come and
       which ratings count. Neither is stored.
    6. `oversight` shows the lead the progress, and `adjudication` the outputs that need a final score.

`forms` checks what a rater has entered, `standing` remembers for the queue who has been where, and `team`
adds raters, hands on their shares and takes them off. The rules of counting are carried out by SQL views, in
`medreview/store/migrations/second_audits.py`.
"""
