"""`python -m tvm_nbdebug`."""

from tvm_nbdebug.cli import main

raise SystemExit(main())
