      * Segment POSTING of BANKDB: 27 to 87 bytes.
       01  POSTING.
           05  POST-LL                 PIC S9(4) COMP.
           05  POST-ID                 PIC 9(9) COMP.
           05  POST-DATE               PIC 9(8) COMP-3.
           05  POST-TIME               PIC 9(6).
           05  POST-AMOUNT             PIC S9(9)V99 COMP-3.
           05  POST-CHANNEL            PIC X(3).
           05  POST-NOTE-COUNT         PIC 9.
           05  POST-NOTE               PIC X(20) OCCURS 0 TO 3 TIMES
                                       DEPENDING ON POST-NOTE-COUNT.
