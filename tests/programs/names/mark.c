// The programs here call mark(). Each line on the way to it ends with the name that its function must get.
void mark(void);

void mark(void)
{
}

#ifdef CALL_MARK
// Stands for code that another compiler built.
void other_unit(void);

void other_unit(void)
{
	mark(); // in other_unit
}
#endif
