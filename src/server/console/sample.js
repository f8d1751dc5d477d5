// Made-up help-desk tickets, some of them filed twice, for those who have no file at hand.

const TICKETS = `id,text,team
1,The printer on the third floor jams on every second page when it prints on both sides of the paper,office
2,My laptop does not wake from sleep since the last update unless I hold the power button down,it
3,Please order more coffee and oat milk for the kitchen before the visitors come on Thursday,office
4,The printer on the fourth floor jams on every second page when it prints on both sides of the paper,office
5,The VPN drops every ten minutes when I work from home and takes a long time to connect again,it
6,"The printer on the third floor jams on every second page, when it prints on both sides of the paper!",it
7,I was charged twice for the March invoice and would like the second payment back on my card,billing
8,My laptop does not wake from sleep since the latest update unless I hold the power button down,it
9,The projector in the large meeting room shows no picture from any laptop,office
10,I was charged twice for the April invoice and would like the second payment back on my card please,billing
11,A new colleague starts on Monday and needs a laptop and a key card,it
12,Where can I download the invoice for last month?,billing
`;

export const sampleFile = () => new File([TICKETS], "tickets.csv");
