      * One segment, for Weir's data capture exit: struct xsdb of
      * weir_exit.h. Copy it once for each that a call needs:
      *     COPY xsdb REPLACING LEADING ==XSDB== BY ==BEFORE==.
       01  XSDB-BLOCK.
           05  XSDB-EYECATCHER         PIC X(4) VALUE 'XSDB'.
           05  XSDB-SEGMENT-LENGTH     PIC 9(4) COMP-5 VALUE 0.
           05  FILLER                  PIC 9(4) COMP-5 VALUE 0.
           05  XSDB-SEGMENT-NAME       PIC X(8).
           05  XSDB-SEGMENT-PTR        POINTER VALUE NULL.
           05  XSDB-NEXT-PTR           POINTER VALUE NULL.
