      * Segment CUSTOMER of BANKDB: 120 bytes.
       01  CUSTOMER.
           05  CUST-ID                 PIC 9(8).
           05  CUST-KIND               PIC X.
               88  CUST-IS-PERSON      VALUE 'P'.
               88  CUST-IS-BUSINESS    VALUE 'B'.
           05  CUST-PERSON.
               10  FIRST-NAME          PIC X(12).
               10  LAST-NAME           PIC X(18).
               10  BIRTH-DATE          PIC 9(8).
           05  CUST-BUSINESS REDEFINES CUST-PERSON.
               10  COMPANY-NAME        PIC X(30).
               10  TAX-ID              PIC X(8).
           05  CUST-ADDRESS.
               10  STREET              PIC X(24).
               10  CITY                PIC X(16).
               10  POSTCODE            PIC X(5).
               10  COUNTRY             PIC X(2).
           05  CUST-PHONE              PIC X(12) OCCURS 2 TIMES.
           05  FILLER                  PIC X(2).
