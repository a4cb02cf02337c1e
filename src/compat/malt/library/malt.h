/* MALT's interface for programs. Link with -lmalt-controler. Outside a recording the calls do nothing. */
#ifndef MALT_MALT_H
#define MALT_MALT_H

#ifdef __cplusplus
extern "C" {
#endif

/* Resume and pause the recording of the calling thread's allocations. They do not nest. */
void maltEnable(void);
void maltDisable(void);

/* 1 while the program is being recorded, and otherwise 0. */
int maltInitStatus(void);

/* The same three, as newer versions of MALT name them. */
void malt_enable(void);
void malt_disable(void);
int malt_init_status(void);

#ifdef __cplusplus
}
#endif

#endif
