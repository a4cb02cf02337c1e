// QObjects of the real library. The few declarations stand in for Qt's headers, which need all of its GUI.
#include <new>

#define NOINLINE __attribute__((noinline))

class QObject
{
      public:
	explicit QObject(QObject *parent = nullptr);
	virtual const void *metaObject() const;
	virtual void *qt_metacast(const char *name);
	virtual void unused_metacall()
	{
	}
	virtual ~QObject();

      private:
	void *data;
};

class QTimer : public QObject
{
      public:
	explicit QTimer(QObject *parent = nullptr);

      private:
	char room[64];
};

namespace shop
{
class Basket : public QObject
{
};
} // namespace shop

NOINLINE static void released()
{
	QObject parent;
	new QTimer(&parent);
}

NOINLINE static void kept()
{
	new QTimer;
	new shop::Basket;
}

extern "C" int run()
{
	QObject first; // Qt makes objects of its own for the first one.
	released();
	kept();
	return 0;
}

int main()
{
	return run();
}
