from tests.docs.following import *  # noqa
