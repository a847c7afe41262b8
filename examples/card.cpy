      * Segment CARD of BANKDB: 50 bytes.
       01  CARD.
           05  CARD-NUMBER             PIC X(16).
           05  CARD-HOLDER-NAME        PIC X(26).
           05  CARD-EXPIRY-DATE        PIC 9(4).
           05  CARD-DAILY-LIMIT        PIC S9(5) COMP-3.
           05  CARD-STATUS             PIC X.
