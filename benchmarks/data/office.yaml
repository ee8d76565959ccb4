# Two invented organisations. "# " starts a section, a slide or a sheet, and "|" parts a table's cells.
tune:
  handbook.docx: |
    # Working hours
    The packing hall opens at 6:30 and closes at 15:00. Office staff work 37 hours a week. Overtime is paid at one and a half times the usual rate, and must be agreed with a supervisor beforehand.
    # Leave
    Employees get 27 days of annual leave. Up to five days may be carried into the next year. To book leave, fill in the green form and hand it to your supervisor at least two weeks ahead. No leave is granted in October, because the whole apple harvest is pressed in that month.
    # Safety
    Everyone in the press room must wear ear defenders, steel-capped boots and a hairnet. Visitors may not enter the press room. The first-aid box hangs beside the loading door. Forklifts are inspected every six months.
    # Travel
    Mileage is refunded at 42 pence a mile. A hotel may cost up to 95 pounds a night in Britain. Receipts must reach the accounts office within 30 days.
  staff.xlsx: |
    # Staff
    Name|Role|Site|Extension|Joined
    Imogen Thrale|General manager|Brindle|201|2009
    Oskar Venn|Head cider maker|Brindle|214|2014
    Priya Dallow|Accountant|Coldwell|233|2020
    Tobias Renk|Forklift driver|Marsh End|247|2017
    Hana Korvath|Orchard supervisor|Coldwell|252|2011
    Felix Ambry|Sales lead|Marsh End|260|2022
    Greta Solway|Quality technician|Brindle|271|2018
    Dylan Merrow|Mechanic|Coldwell|288|2015
    # Sites
    Site|Town|Opened|Hectares
    Brindle|Ledbury|1974|41
    Coldwell|Ross-on-Wye|1992|63
    Marsh End|Tewkesbury|2006|18
  products.csv: |
    Product,Apple,Strength,Price per case,Bottled at
    Old Ladder,Dabinett,6.5%,31.20,Brindle
    Morning Mist,Katy,4.2%,26.40,Marsh End
    Copper Gate,Kingston Black,7.1%,38.00,Brindle
    Wren's Nest,Yarlington Mill,5.4%,29.50,Coldwell
    Frost Fair,Foxwhelp,8.0%,44.75,Coldwell
  suppliers.docx: |
    # Suppliers
    Orders over 2,000 pounds need the general manager's signature.
    Supplier|Supplies|Contact|Payment days|City
    Halden Glass|Bottles|Ruth Okafor|45|Leeds
    Pemberly Print|Labels|Sam Whitlow|30|Bristol
    Corrick Haulage|Transport|Ines Baptiste|14|Worcester
    Norwood Yeast|Yeast|Karl Eddery|60|Burton
  projects.pptx: |
    # The solar roof
    The solar roof project is led by Dylan Merrow. It has a budget of 84,000 pounds. The panels go on the cold store at Marsh End, and should be working by June 2026.
    # Export to Norway
    Felix Ambry runs the export drive. The first shipment will be Copper Gate. We chose Norway because its importers pay in advance.
    # The new press
    The old rack press will be replaced by a belt press from Voran. Oskar Venn is in charge of the trials. The new press handles four tonnes an hour.
  recall.eml: |
    From: Greta Solway <greta@example.org>
    To: staff@example.org
    Date: Tue, 11 Mar 2025 09:12:00 +0000
    Subject: Batch 417 recalled

    We are recalling batch 417 of Morning Mist, since some caps were not sealed properly. Please move all cases to the red cage. Customers will be refunded by Priya Dallow.
  minutes.docx: |
    # Members' meeting, 4 February 2025
    The meeting was chaired by Hana Korvath. The members voted to raise the price paid for apples to 165 pounds a tonne. The farm shop will not open on Mondays. The best-selling cider of 2024 was Wren's Nest. The next meeting is on 6 May.
test:
  policies.docx: |
    # Opening
    The galleries are open from 10:00 to 17:00, and stay closed on Tuesdays. An adult ticket costs 12 euros. Children under 16 enter free.
    # Leave
    Permanent staff receive 28 days of paid holiday. Parental leave lasts 20 weeks. To report an absence, telephone the duty manager before 8:30 and then enter it in the rota system.
    # Handling objects
    Objects are handled with nitrile gloves. Cotton gloves are banned because their fibres catch on old varnish. Every loan needs a condition report, an insurance certificate and a courier. The stores are kept at 18 degrees and 50% humidity.
    # Expenses
    Meals on a work trip are refunded up to 35 euros a day. Staff travel by train in second class. Claims are approved by the finance officer.
  people.xlsx: |
    # People
    Name|Post|Building|Phone|Since
    Marit Eskeland|Director|Custom House|5510|2012
    Jonas Pellerin|Conservator|Rope Works|5523|2016
    Adaeze Lund|Curator of maps|Custom House|5531|2021
    Viktor Halloran|Head of security|Signal Tower|5548|2007
    Selma Drost|Finance officer|Rope Works|5552|2019
    Emeric Voss|Registrar|Signal Tower|5567|2023
    Noemi Tarrant|Education lead|Custom House|5574|2015
    Casper Wyle|Technician|Rope Works|5589|2010
    Lotte Brannock|Archivist|Signal Tower|5595|2018
    # Buildings
    Building|Street|Built|Floor area
    Custom House|Quay Street|1788|2,400 m2
    Rope Works|Tar Lane|1851|3,150 m2
    Signal Tower|Beacon Road|1903|620 m2
  loans.csv: |
    Object,Lender,Insured value,Due back,Gallery
    Brass astrolabe,Tallin Guild,48000,2026-03-01,North Gallery
    Whaler's logbook,Orrin family,9500,2025-11-15,Reading Room
    Silver tureen,Bergholm Castle,126000,2026-07-30,East Gallery
    Harbour chart of 1690,State Archive,31000,2026-01-10,Map Room
    Figurehead of the Minerva,Seamen's Mission,74000,2027-05-20,Great Hall
    Diving helmet,Navy Collection,15500,2025-12-05,North Gallery
  contractors.docx: |
    # Contractors
    Contracts are reviewed each January.
    Firm|Service|Contact|Yearly fee|Contract ends
    Brightwell|Cleaning|Una Castellan|52,000|2026
    Ferrolock|Alarms|Piet Sandoval|18,400|2028
    Klimatek|Air conditioning|Rosa Lindqvist|27,900|2027
    Tern Catering|Café|Abel Fontaine|9,000|2029
  plans.pptx: |
    # Ice and Iron
    The exhibition Ice and Iron opens on 14 September 2026. It is curated by Adaeze Lund. Its centrepiece is the diving helmet. Its sponsor is Nordhav Bank.
    # Digital archive
    Lotte Brannock heads the digitisation of the archive. So far 12,300 photographs have been scanned. The scans are stored on the server Pelican.
    # Roof repair
    The roof of the Rope Works will be repaired in the spring. The work was brought forward because rain reached the textile store. Casper Wyle supervises the builders.
  leak.eml: |
    From: Viktor Halloran <viktor@example.org>
    To: all@example.org
    Date: Mon, 20 Oct 2025 07:45:00 +0000
    Subject: False alarm on Sunday

    The fire alarm on Sunday was set off by dust from drilling. Ferrolock will replace the sensor on Friday. Nothing was damaged.
  board.docx: |
    # Board meeting, 3 June 2025
    The board agreed to buy a new van for 39,000 euros. Visitors in 2024 numbered 148,200. The school programme, which Noemi Tarrant designed, won the Heritage Prize. Photography without flash is now allowed in all galleries. The board meets again on 2 December.
