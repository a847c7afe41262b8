      * The parameter of Weir's data capture exit: struct xpcb of
      * weir_exit.h. Names and functions are ASCII.
       01  XPCB.
           05  XPCB-EYECATCHER         PIC X(4) VALUE 'XPCB'.
           05  XPCB-VERSION            PIC X(2) VALUE '01'.
           05  XPCB-CONC-KEY-LENGTH    PIC 9(4) COMP-5 VALUE 0.
           05  XPCB-EXIT-RETURN-CODE   PIC 9(4) COMP-5 VALUE 0.
               88  XPCB-DONE           VALUE 0.
               88  XPCB-BACK-OUT       VALUE 16.
           05  XPCB-EXIT-REASON-CODE   PIC 9(4) COMP-5 VALUE 0.
           05  XPCB-SETS-ROLS-TOKEN    PIC 9(9) COMP-5 VALUE 0.
           05  XPCB-DATABASE-NAME      PIC X(8).
           05  XPCB-SEGMENT-NAME       PIC X(8).
           05  XPCB-CALL-FUNCTION      PIC X(4).
           05  XPCB-PHYSICAL-FUNCTION  PIC X(4).
           05  XPCB-TIMESTAMP          PIC 9(18) COMP-5 VALUE 0.
           05  XPCB-DBD-VERSION-PTR    POINTER VALUE NULL.
           05  XPCB-CONC-KEY-PTR       POINTER VALUE NULL.
           05  XPCB-DATA-XSDB-PTR      POINTER VALUE NULL.
           05  XPCB-BEFORE-XSDB-PTR    POINTER VALUE NULL.
           05  XPCB-PATH-XSDB-PTR      POINTER VALUE NULL.
