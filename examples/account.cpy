      * Segment ACCOUNT of BANKDB: 70 bytes.
       01  ACCOUNT.
           05  ACCT-NUMBER             PIC 9(10) COMP-3.
           05  ACCT-TYPE               PIC X(3).
           05  ACCT-CURRENCY           PIC X(3).
           05  ACCT-OPEN-DATE          PIC X(10).
           05  ACCT-BALANCE            PIC S9(11)V99 COMP-3.
           05  ACCT-OVERDRAFT-LIMIT    PIC S9(7)V99.
           05  ACCT-INTEREST-RATE      PIC 9V9(4) COMP-3.
           05  ACCT-POSTING-COUNT      PIC S9(9) COMP.
           05  ACCT-MONTH-END-BALANCE  PIC S9(11)V99 COMP-3
                                       OCCURS 3 TIMES.
           05  ACCT-STATUS             PIC X.
           05  FILLER                  PIC X(3).
