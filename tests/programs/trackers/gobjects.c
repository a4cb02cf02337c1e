// GObjects from every constructor. It is built as a program, and as a library for opener.c.
#include <glib-object.h>

#define NOINLINE __attribute__((noinline))

int run(void);

static GType widget_type;

NOINLINE static void released(void)
{
	GObject *object = g_object_new(widget_type, NULL);
	g_object_unref(g_object_ref(object));
	g_object_unref(object);
	g_object_unref(g_object_new_with_properties(widget_type, 0, NULL, NULL));
	g_object_unref(g_object_new(G_TYPE_SIGNAL_GROUP, "target-type", G_TYPE_OBJECT, NULL));
	g_object_unref(g_binding_group_new());
	g_param_spec_unref(g_param_spec_int("no-object", NULL, NULL, 0, 1, 0, 0));
}

NOINLINE static void kept(void)
{
	GObject *object = g_object_new(widget_type, NULL);
	g_object_ref(object);
	g_object_ref(object);
	g_object_unref(object);
	g_type_create_instance(G_TYPE_OBJECT);
}

int run(void)
{
	widget_type = g_type_register_static_simple(G_TYPE_OBJECT, "Widget", sizeof(GObjectClass), NULL, 200,
						    NULL, 0);
	released();
	kept();
	return 0;
}

int main(void)
{
	return run();
}
